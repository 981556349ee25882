{{ config(materialized='ephemeral') }}
with source as (select * from {{ source('raw', 'orders') }})
select id as order_id, city, status, {{ money('cents') }} as total from source
