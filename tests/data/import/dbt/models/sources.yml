sources:
  - name: shop
    schema: main
    tables:
      - name: customers
      - name: orders
        data_tests:
          - dbt_utils.expression_is_true: {arguments: {expression: amount > tax}}
          - dbt_utils.expression_is_true: {arguments: {expression: "coalesce(amount, 0) / 2 < 1000"}}
          - dbt_utils.unique_combination_of_columns: {arguments: {combination_of_columns: [id, amount]}}
        columns:
          - name: id
            data_tests:
              - not_null
              - unique
              - unique: {name: one_id_may_repeat, config: {error_if: "> 1", warn_if: "> 1"}}
              - not_null: {name: two_ids_may_be_missing, config: {error_if: "> 2"}}
              - not_null: {name: lost_orders_have_ids, config: {where: "status <> 'paid' AND tax <> 9"}}
          - name: customer
            data_tests:
              - not_null: {config: {severity: warn}}
              - relationships: {arguments: {to: "source('shop', 'customers')", field: id}}
          - name: status
            data_tests:
              - accepted_values: {arguments: {values: [paid, open]}}
              - accepted_values: {name: one_other_status, arguments: {values: [paid, open]}, config: {error_if: ">= 2"}}
              - not_null: {config: {where: "upper(email) LIKE 'N%'"}}
          - name: amount
            data_tests:
              - dbt_utils.accepted_range: {arguments: {min_value: 0, max_value: 100}}
              - dbt_utils.expression_is_true: {arguments: {expression: ">= -5"}}
              - dbt_expectations.expect_column_values_to_be_between: {arguments: {min_value: 8, row_condition: "status = 'paid'"}}
              - dbt_expectations.expect_column_mean_to_be_between: {arguments: {min_value: 15, max_value: 25}}
          - name: code
            data_tests: [dbt_utils.not_empty_string]
