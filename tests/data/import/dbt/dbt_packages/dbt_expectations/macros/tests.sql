{# Stand-ins with the names, arguments and meaning of two dbt-expectations tests, which only dbt's hub distributes. #}

{% test expect_column_values_to_be_between(model, column_name, min_value, row_condition) %}
SELECT * FROM {{ model }} WHERE {{ row_condition }} AND {{ column_name }} < {{ min_value }}
{% endtest %}

{% test expect_column_mean_to_be_between(model, column_name, min_value, max_value) %}
SELECT 1 FROM {{ model }} HAVING AVG({{ column_name }}) NOT BETWEEN {{ min_value }} AND {{ max_value }}
{% endtest %}
