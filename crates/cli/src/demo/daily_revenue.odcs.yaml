apiVersion: v3.1.0
kind: DataContract
id: sample-daily-revenue
version: 1.0.0
status: active
description: {purpose: "Sample data: the revenue of paid orders, by day."}
servers:
  - {server: lake, type: local, format: csv, path: ../lake}
schema:
  - name: daily_revenue
    physicalName: finance.daily_revenue
    properties:
      - {name: day, logicalType: date, primaryKey: true}
      - {name: orders, logicalType: integer, required: true, logicalTypeOptions: {minimum: 0}}
      - name: revenue
        logicalType: number
        required: true
        quality:
          - id: agrees_with_orders
            type: custom
            engine: hallmark
            implementation:
              check: reconcile
              measure: sum
              reference: sales.orders
              referenceColumn: total
              referenceFilter: status = 'paid'
slaProperties:
  - {property: latency, element: daily_revenue.day, value: 30, unit: d}
