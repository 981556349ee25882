apiVersion: v3.1.0
kind: DataContract
id: sample-products
version: 1.0.0
status: active
description:
  purpose: "Sample data: what is on sale, for pricing."
  limitations: Past prices are not kept.
tags: [sales, core]
servers:
  - {server: lake, type: local, format: csv, path: ../lake/sales}
schema:
  - name: products
    description: One row for each product on sale.
    properties:
      - {name: product_id, description: The product's number, classification: internal, logicalType: integer, primaryKey: true}
      - name: price
        description: The list price in euros
        classification: internal
        logicalType: number
        required: true
        logicalTypeOptions: {minimum: 0}
      - {name: loaded_at, description: When it was read from its source, classification: internal, logicalType: timestamp}
slaProperties:
  - {property: latency, element: products.loaded_at, value: 30, unit: d}
