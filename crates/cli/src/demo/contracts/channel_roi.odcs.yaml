apiVersion: v3.1.0
kind: DataContract
id: sample-channel-roi
version: 1.0.0
status: active
description:
  purpose: "Sample data: the return on each channel, for budgets."
  limitations: Targets are kept by hand in a workbook.
tags: [marketing]
servers:
  - {server: lake, type: local, format: csv, path: ../lake/marketing}
schema:
  - name: channel_roi
    description: Each channel's return, against its target.
    properties:
      - {name: channel_id, description: The channel's number, classification: internal, logicalType: integer, primaryKey: true}
      - name: target_ratio
        description: The return divided by its target
        classification: internal
        logicalType: number
        required: true
        logicalTypeOptions: {minimum: 0}
      - {name: loaded_at, description: When it was read from its source, classification: internal, logicalType: timestamp}
slaProperties:
  - {property: latency, element: channel_roi.loaded_at, value: 30, unit: d}
