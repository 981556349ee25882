apiVersion: v3.1.0
kind: DataContract
id: sample-customers
version: 1.0.0
status: active
description:
  purpose: "Sample data: who our customers are, for churn and segments."
  limitations: Guests who never signed up are left out.
tags: [sales, personal-data]
servers:
  - {server: lake, type: local, format: csv, path: ../lake/sales}
schema:
  - name: customers
    description: One row for each customer.
    properties:
      - {name: customer_id, description: The customer's number, classification: internal, logicalType: integer, primaryKey: true}
      - name: email
        description: The address that they sign in with
        classification: confidential
        logicalType: string
        required: true
        unique: true
        logicalTypeOptions: {format: email}
      - name: country
        description: Where they are billed
        classification: internal
        logicalType: string
        required: true
        logicalTypeOptions: {pattern: '^[A-Z]{2}$'}
      - {name: signed_up, description: The day of their first visit, classification: internal, logicalType: date, required: true}
slaProperties:
  - {property: latency, element: customers.signed_up, value: 120, unit: d}
