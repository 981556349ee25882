dataset: shop/shop/main/orders
columns:
  - name: id
    checks:
      - missing: {}
      - missing: {threshold: {metric: percent, must_be_less_than: 10}}
      - duplicate: {}
      - duplicate: {threshold: {must_be_less_than_or_equal: 2}}
      - duplicate: {threshold: {metric: percent, must_be_less_than: 12.5}}
  - name: status
    valid_values: [paid, open]
    checks:
      - invalid: {}
      - invalid: {threshold: {must_be: 0, level: warn}}
      - invalid: {filter: amount between 0 and 100}
  - name: email
    missing_values: [n/a]
    checks:
      - missing: {threshold: {must_be_less_than: 2}}
      - invalid: {valid_format: {name: An address, regex: "@"}, threshold: {must_be_less_than: 2}}
  - name: amount
    checks:
      - invalid: {valid_min: 0, valid_max: 100}
      - aggregate: {function: avg, threshold: {must_be_between: {greater_than: 15, less_than_or_equal: 25}}}
  - name: customer
    checks:
      - invalid: {valid_reference_data: {dataset: shop/shop/main/customers, column: id}}
checks:
  - row_count: {}
  - row_count: {threshold: {must_not_be: 25}}
  - duplicate: {columns: [id, customer, amount]}
  - freshness: {column: loaded, threshold: {unit: day, must_be_less_than: 2}}
  - failed_rows: {expression: tax > amount}
  - metric: {expression: AVG(tax), threshold: {must_be_less_than: 3}}
