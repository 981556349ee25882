apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.0.0
status: active
schema:
  - name: orders
    properties:
      - name: id
        logicalType: integer
        primaryKey: true
      - name: parent
        logicalType: integer
        relationships:
          - to: orders.id
      - name: status
        logicalType: string
        required: true
        logicalTypeOptions: { pattern: "^[a-z]+$", maxLength: 12 }
        quality:
          - metric: invalidValues
            arguments: { validValues: [open, paid, "it's late"] }
            mustBe: 0
      - name: total
        logicalType: number
        logicalTypeOptions: { minimum: 0, multipleOf: 0.05 }
      - name: day
        logicalType: date
slaProperties:
  - property: latency
    value: 1
    unit: d
    element: orders.day
