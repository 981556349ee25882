{# Stand-ins with the names, arguments and meaning of four dbt-utils tests, which only dbt's hub distributes. #}

{% test expression_is_true(model, expression, column_name="") %}
SELECT * FROM {{ model }} WHERE NOT ({{ column_name }} {{ expression }})
{% endtest %}

{% test accepted_range(model, column_name, min_value, max_value) %}
SELECT * FROM {{ model }} WHERE {{ column_name }} NOT BETWEEN {{ min_value }} AND {{ max_value }}
{% endtest %}

{% test unique_combination_of_columns(model, combination_of_columns) %}
SELECT 1 FROM {{ model }} GROUP BY {{ combination_of_columns | join(", ") }} HAVING COUNT(*) > 1
{% endtest %}

{% test not_empty_string(model, column_name) %}
SELECT * FROM {{ model }} WHERE TRIM({{ column_name }}) = ''
{% endtest %}
