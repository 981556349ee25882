{{ config(materialized='external', location=env_var('LAKE') ~ '/sales/order_count.parquet') }}

select count(*) as orders from {{ source('sales', 'orders') }}
