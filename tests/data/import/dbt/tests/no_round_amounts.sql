SELECT * FROM {{ source('shop', 'orders') }} WHERE amount % 100 = 0
