apiVersion: v3.1.0
kind: DataContract
id: sample-orders
version: 1.0.0
status: active
description:
  purpose: "Sample data: what customers bought, for revenue and demand."
  limitations: An order that is refunded keeps its original total.
tags: [sales, core]
servers:
  - {server: lake, type: local, format: csv, path: ../lake/sales}
schema:
  - name: orders
    description: One row for each order in the web shop.
    properties:
      - {name: order_id, description: The order's number, classification: internal, logicalType: integer, primaryKey: true}
      - name: customer_id
        description: Who placed it
        classification: internal
        logicalType: integer
        required: true
        relationships: [{to: customers.customer_id}]
      - name: status
        description: Whether it was paid, refunded or cancelled
        classification: internal
        logicalType: string
        required: true
        quality:
          - {metric: invalidValues, arguments: {validValues: [paid, refunded, cancelled]}, mustBe: 0}
      - name: total
        description: In euros, with tax
        classification: internal
        logicalType: number
        required: true
        logicalTypeOptions: {minimum: 0}
      - {name: ordered_at, description: When it was placed, classification: internal, logicalType: timestamp, required: true}
    quality:
      - {metric: rowCount, mustBeGreaterThan: 300}
slaProperties:
  - {property: latency, element: orders.ordered_at, value: 30, unit: d}
