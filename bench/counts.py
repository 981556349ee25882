"""Each count of the hand-fused queries, and the check of Hallmark's that must give the same."""

COUNTS = {
    "l_suppkey_nulls": "lineitem.l_suppkey.required",
    "l_quantity_below": "lineitem.l_quantity.minimum",
    "l_discount_above": "lineitem.l_discount.maximum",
    "l_shipmode_invalid": "lineitem.l_shipmode.invalidValues",
    "l_comment_mismatch": "lineitem.l_comment.pattern",
    "received_before_shipping": "received_after_shipping",
    "duplicate_rows": "lineitem.l_orderkey+l_linenumber.primaryKey",
    "orphans": "lineitem.l_orderkey.relationship",
}
