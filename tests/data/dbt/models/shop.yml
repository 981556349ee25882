version: 2
sources:
  - name: raw
    tables:
      - name: orders
        columns:
          - {name: id, data_tests: [not_null]}
models:
  - name: orders
    description: "One row for each order: paid, or open"
    config: {meta: {owner: steward@example.com}}
    columns:
      - {name: order_id, description: The order's number, data_tests: [unique, not_null]}
      - name: status
        data_tests:
          - accepted_values: {arguments: {values: [paid, open]}}
      - name: city
        data_tests:
          - relationships: {arguments: {to: ref('regions'), field: city}}
      - name: total
        data_tests:
          - not_null: {config: {severity: warn}}
          - unique: {config: {where: "status = 'open'"}}
exposures:
  - name: board_pack
    type: dashboard
    depends_on: [ref('revenue')]
    owner: {name: A sample analyst, email: analyst@example.com}
