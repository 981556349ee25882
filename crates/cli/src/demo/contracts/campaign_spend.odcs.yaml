apiVersion: v3.1.0
kind: DataContract
id: sample-campaign-spend
version: 1.0.0
status: active
description:
  purpose: "Sample data: what advertising costs, for attribution."
  limitations: Credits from the ad platforms arrive up to a week late.
tags: [marketing]
servers:
  - {server: lake, type: local, format: csv, path: ../lake/marketing}
schema:
  - name: campaign_spend
    description: Advertising spend, by day and channel.
    properties:
      - {name: day, description: The day in UTC, logicalType: date, primaryKey: true, primaryKeyPosition: 1}
      - {name: channel, description: Where the ads ran, logicalType: string, primaryKey: true, primaryKeyPosition: 2}
      - {name: spend, description: In euros, logicalType: number, required: true, logicalTypeOptions: {minimum: 0}}
slaProperties:
  - {property: latency, element: campaign_spend.day, value: 30, unit: d}
