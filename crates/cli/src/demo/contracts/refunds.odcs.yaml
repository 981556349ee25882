apiVersion: v3.1.0
kind: DataContract
id: sample-refunds
version: 1.0.0
status: active
description:
  purpose: "Sample data: money paid back, for net revenue."
  limitations: Chargebacks are not in it.
tags: [finance]
servers:
  - {server: lake, type: local, format: csv, path: ../lake/finance}
schema:
  - name: refunds
    description: One row for each refund.
    properties:
      - {name: refund_id, description: The refund's number, classification: internal, logicalType: integer, primaryKey: true}
      - name: amount
        description: In euros
        classification: internal
        logicalType: number
        required: true
        logicalTypeOptions: {minimum: 0}
      - {name: loaded_at, description: When it was read from its source, classification: internal, logicalType: timestamp}
slaProperties:
  - {property: latency, element: refunds.loaded_at, value: 30, unit: d}
