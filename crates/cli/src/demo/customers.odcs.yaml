apiVersion: v3.1.0
kind: DataContract
id: sample-customers
version: 1.0.0
status: active
description: {purpose: "Sample data: one row for each customer."}
servers:
  - {server: lake, type: local, format: csv, path: ../lake/sales}
schema:
  - name: customers
    properties:
      - {name: customer_id, logicalType: integer, primaryKey: true}
      - name: email
        logicalType: string
        classification: confidential
        required: true
        unique: true
        logicalTypeOptions: {format: email}
      - {name: country, logicalType: string, required: true, logicalTypeOptions: {pattern: '^[A-Z]{2}$'}}
      - {name: signed_up, logicalType: date, required: true}
slaProperties:
  - {property: latency, element: customers.signed_up, value: 120, unit: d}
