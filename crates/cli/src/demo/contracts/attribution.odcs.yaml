apiVersion: v3.1.0
kind: DataContract
id: sample-attribution
version: 1.0.0
status: active
description:
  purpose: "Sample data: which campaign led to each sale."
  limitations: It credits only the last click.
tags: [marketing]
servers:
  - {server: lake, type: local, format: csv, path: ../lake/marketing}
schema:
  - name: attribution
    description: The revenue credited to each campaign.
    properties:
      - {name: campaign_id, description: The campaign's number, classification: internal, logicalType: integer, primaryKey: true}
      - name: credited
        description: Revenue in euros
        classification: internal
        logicalType: number
        required: true
        logicalTypeOptions: {minimum: 0}
      - {name: loaded_at, description: When it was read from its source, classification: internal, logicalType: timestamp}
slaProperties:
  - {property: latency, element: attribution.loaded_at, value: 30, unit: d}
