- id: hallmark-lint
  name: Lint data contracts
  description: Finds the mistakes in ODCS contracts. Needs `hallmark` on the path.
  entry: hallmark lint
  language: system
  files: \.odcs\.(ya?ml|json)$
