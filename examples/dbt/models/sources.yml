version: 2
sources:
  # run.sh takes each source's FQN from its database, schema and name.
  - name: sales
    database: lake
    schema: sales
    meta:
      external_location: "{{ env_var('LAKE') }}/sales/{name}.csv"
    tables:
      - name: orders
