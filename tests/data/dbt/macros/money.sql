{% macro money(cents) %}{{ cents }} / 100{% endmacro %}
