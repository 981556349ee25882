shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: shop.duckdb, schema: sales}
    trial: {type: duckdb, path: shop.duckdb, schema: trial}
