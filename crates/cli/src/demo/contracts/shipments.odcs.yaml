apiVersion: v3.1.0
kind: DataContract
id: sample-shipments
version: 1.0.0
status: active
description:
  purpose: "Sample data: parcels sent, for delivery times."
  limitations: Only parcels with tracking are in it.
tags: [operations]
servers:
  - {server: lake, type: local, format: csv, path: ../lake/operations}
schema:
  - name: shipments
    description: One row for each parcel.
    properties:
      - {name: shipment_id, description: The parcel's number, classification: internal, logicalType: integer, primaryKey: true}
      - name: weight
        description: In kilograms
        classification: internal
        logicalType: number
        required: true
        logicalTypeOptions: {minimum: 0}
      - {name: loaded_at, description: When it was read from its source, classification: internal, logicalType: timestamp}
slaProperties:
  - {property: latency, element: shipments.loaded_at, value: 36, unit: h}
