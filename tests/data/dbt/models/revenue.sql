select region, sum(total) as revenue, count(*) as orders from {{ ref('orders') }} group by 1
union all
select 'All', sum(total), count(*) from {{ ref('orders') }}
