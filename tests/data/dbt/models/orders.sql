select o.*, r.region, 'EUR' as currency
from {{ ref('stg_orders') }} o
left join {{ ref('regions') }} r using (city)
