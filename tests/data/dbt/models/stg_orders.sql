{{ config(materialized='ephemeral') }}
with source as (select * from {{ source('raw', 'orders') }})
select id as order_id, city, status, cents / 100 as total from source
