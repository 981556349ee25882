dataContractSpecification: 1.2.0
id: orders-latest
info: {title: Orders, version: 1.10, description: Web orders., owner: Checkout}
models:
  orders:
    fields:
      id: {$ref: "#/definitions/id", required: true, primaryKey: true}
      customer: {type: long, references: customers.id}
      status: {type: text, enum: [paid, open]}
      amount: {type: long, minimum: 0}
      email: {type: string, format: email, pii: true, classification: internal}
      loaded: {type: timestamp_ntz}
    quality:
      - {type: sql, query: "SELECT COUNT(*) FROM {model}", mustBeBetween: [1, 20]}
definitions:
  id: {type: long, description: The order's number.}
servicelevels:
  freshness: {threshold: 25h, timestampField: orders.loaded}
  retention: {period: P1Y}
