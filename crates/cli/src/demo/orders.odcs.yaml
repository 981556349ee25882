apiVersion: v3.1.0
kind: DataContract
id: sample-orders
version: 1.0.0
status: active
description: {purpose: "Sample data: one row for each order."}
servers:
  - {server: lake, type: local, format: csv, path: ../lake/sales}
schema:
  - name: orders
    properties:
      - {name: order_id, logicalType: integer, primaryKey: true}
      - {name: customer_id, logicalType: integer, required: true, relationships: [{to: customers.customer_id}]}
      - name: status
        logicalType: string
        required: true
        quality:
          - {metric: invalidValues, arguments: {validValues: [paid, refunded, cancelled]}, mustBe: 0}
      - {name: total, logicalType: number, required: true, logicalTypeOptions: {minimum: 0}}
      - {name: ordered_at, logicalType: timestamp, required: true}
    quality:
      - {metric: rowCount, mustBeGreaterThan: 1000}
slaProperties:
  - {property: latency, element: orders.ordered_at, value: 30, unit: d}
