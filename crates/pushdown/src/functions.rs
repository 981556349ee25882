//! The functions that a query may call on a server, which runs it with the source's credentials and not its author's.
//!
//! Each of them depends only on its arguments. Other functions can read a table or a file, or run code.

const AGGREGATES: &str = "any_value approx_count_distinct approx_distinct approx_percentile array_agg avg bool_and bool_or \
    collect_list collect_set corr count count_if covar_pop covar_samp cume_dist dense_rank every first first_value grouping lag \
    last last_value lead listagg max max_by median min min_by mode nth_value ntile percent_rank percentile percentile_approx \
    percentile_cont percentile_disc rank regr_intercept regr_slope row_number stddev stddev_pop stddev_samp string_agg sum \
    try_avg try_sum var_pop var_samp variance";
const NUMBERS: &str = "abs acos asin atan atan2 cbrt ceil ceiling cos degrees div exp floor is_finite is_infinite is_nan isnan \
    ln log log10 log2 mod nanvl pi pmod pow power radians round scale sign sin sqrt tan trunc truncate try_divide width_bucket";
const TEXTS: &str = "ascii btrim char_length character_length chr concat concat_ws contains endswith format initcap instr left \
    length levenshtein lower lpad ltrim md5 octet_length position regexp_count regexp_extract regexp_like regexp_match \
    regexp_replace repeat replace reverse right rpad rtrim sha2 sha256 split split_part starts_with startswith string_to_array \
    strpos substr substring to_char to_number translate trim upper";
const TIMES: &str = "add_months age at_timezone convert_timezone current_date current_time current_timestamp date date_add \
    date_bin date_diff date_format date_part date_sub date_trunc datediff day day_of_week dayofmonth dayofweek dayofyear \
    from_unixtime from_utc_timestamp hour isfinite last_day localtime localtimestamp make_date make_interval minute month \
    months_between now quarter second timestampdiff timezone to_date to_timestamp to_unixtime to_utc_timestamp \
    try_to_timestamp unix_timestamp week weekofyear year";
const OTHERS: &str = "all_match any_match array array_contains array_distinct array_length array_position array_to_string \
    cardinality coalesce element_at exists explode filter forall generate_series get_json_object greatest if ifnull \
    json_array_length json_extract json_extract_scalar jsonb_array_elements jsonb_array_elements_text jsonb_array_length \
    jsonb_typeof least map_keys map_values nullif num_nonnulls num_nulls nvl nvl2 row sequence size struct to_json to_jsonb \
    try typeof unnest";

pub(crate) fn is_harmless(name: &str) -> bool {
    [AGGREGATES, NUMBERS, TEXTS, TIMES, OTHERS].iter().flat_map(|names| names.split(' ')).any(|known| known == name)
}
