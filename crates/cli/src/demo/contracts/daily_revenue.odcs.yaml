apiVersion: v3.1.0
kind: DataContract
id: sample-daily-revenue
version: 1.0.0
status: active
description:
  purpose: "Sample data: the revenue figure in the board pack."
  limitations: Today's row is partial until tomorrow's load.
tags: [finance, board]
servers:
  - {server: lake, type: local, format: csv, path: ../lake}
schema:
  - name: daily_revenue
    physicalName: finance.daily_revenue
    description: The revenue of paid orders, by day.
    properties:
      - {name: day, description: The day in UTC, classification: internal, logicalType: date, primaryKey: true}
      - name: orders
        description: How many orders were paid
        classification: internal
        logicalType: integer
        required: true
        logicalTypeOptions: {minimum: 0}
      - name: revenue
        description: In euros, with tax
        classification: internal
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
    quality:
      - {metric: rowCount, mustBeGreaterThan: 28}
slaProperties:
  - {property: latency, element: daily_revenue.day, value: 30, unit: d}
