apiVersion: v3.1.0
kind: DataContract
id: sample-campaign-spend
version: 1.0.0
status: active
description: {purpose: "Sample data: advertising spend, by day and channel."}
servers:
  - {server: lake, type: local, format: csv, path: ../lake/marketing}
schema:
  - name: campaign_spend
    properties:
      - {name: day, logicalType: date, primaryKey: true, primaryKeyPosition: 1}
      - {name: channel, logicalType: string, primaryKey: true, primaryKeyPosition: 2}
      - {name: spend, logicalType: number, required: true, logicalTypeOptions: {minimum: 0}}
slaProperties:
  - {property: latency, element: campaign_spend.day, value: 30, unit: d}
