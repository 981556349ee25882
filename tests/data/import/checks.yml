filter orders [paid]:
  where: status = 'paid'
configurations for orders:
  valid values for status: [paid, open]
checks for orders:
  - row_count > 0
  - row_count between 10 and 20
  - row_count between (19 and 25)
  - row_count same as customers
  - row_count:
      warn: when > 20
      fail: when > 100
  - row_count = 0:
      filter: status = 'lost'
  - missing_count(customer) = 0
  - missing_count(id) <= 2
  - missing_percent(id) < 5%
  - missing_count(email) < 2:
      missing values: [n/a]
  - duplicate_count(id) = 0
  - duplicate_count(id) <= 1
  - duplicate_count(email, code) = 0
  - duplicate_percent(id) < 5
  - invalid_count(status) = 0
  - invalid_count(amount) < 2:
      valid min: 0
      valid max: 100
  - invalid_count(email) <= 1:
      valid regex: "@"
      missing values: [n/a]
  - invalid_percent(code) < 10%:
      valid min length: 2
  - invalid_count(code) = 0:
      invalid values: [x]
  - min(amount) >= 0
  - avg(amount) between 15 and 25
  - max_length(code) = 3
  - freshness(loaded) < 1d12h
  - values in (customer) must exist in customers (id)
  - schema:
      fail:
        when required column missing: [id, amount]
  - failed rows:
      fail condition: tax > amount
  - failed rows:
      fail condition: lower(status) = 'lost' and amount % 2 = 0
  - failed rows:
      fail query: SELECT * FROM orders WHERE amount > 100
  - mean_tax < 3:
      mean_tax expression: AVG(tax)
  - big = 0:
      big query: SELECT COUNT(*) FROM orders WHERE amount > 100
checks for orders [paid]:
  - missing_count(id) = 0
  - max(amount) < 100
