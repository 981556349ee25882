apiVersion: v3.1.0
kind: DataContract
id: sample-inventory
version: 1.0.0
status: active
description:
  purpose: "Sample data: what is in stock, for reordering."
  limitations: Goods in transit are not counted.
tags: [operations]
servers:
  - {server: lake, type: local, format: csv, path: ../lake/operations}
schema:
  - name: inventory
    description: The units of each product in the warehouse.
    properties:
      - {name: product_id, description: The product's number, classification: internal, logicalType: integer, primaryKey: true}
      - name: units
        description: Units on the shelf
        classification: internal
        logicalType: number
        required: true
        logicalTypeOptions: {minimum: 0}
      - {name: loaded_at, description: When it was read from its source, classification: internal, logicalType: timestamp}
slaProperties:
  - {property: latency, element: inventory.loaded_at, value: 36, unit: h}
