  -- READING AN ID

  -- If time_of is about to give other results, whatever has stored the old ones would be wrong.
  IF to_regprocedure('rimeid.time_of(bigint)') IS NOT NULL THEN
    SELECT string_agg(DISTINCT pg_describe_object(classid, objid, objsubid), ', ') INTO names FROM pg_depend
    WHERE refclassid = 'pg_proc'::regclass AND refobjid = to_regprocedure('rimeid.time_of(bigint)') AND classid <> 'pg_rewrite'::regclass;
    IF names IS NOT NULL AND (rimeid.time_of({first_with_time} - 1) IS NOT NULL OR rimeid.time_of({first_with_time}) IS NULL) THEN
      RAISE USING MESSAGE = 'rimeid.time_of now gives NULL for a counter''s value, which would make these wrong: ' || names,
        HINT = 'Run ALTER FUNCTION rimeid.time_of RENAME TO old_time_of, which keeps them right, and then this file. '
               'Queries use an index again once you have built it on the new rimeid.time_of.';
    END IF;
  END IF;

  -- When an ID was made. It is NULL for a number that is no ID of this layout, or is so small that it came from a counter.
  CREATE OR REPLACE FUNCTION rimeid.time_of(id bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN id BETWEEN {first_with_time} AND {last_id}
      THEN to_timestamp(((id >> {time_shift}) * {tick_ms} + {epoch_ms})::float8 / 1000) END;

  -- The node that made an ID, or NULL likewise.
  CREATE OR REPLACE FUNCTION rimeid.node_of(id bigint) RETURNS bigint LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN id BETWEEN {first_with_time} AND {last_id} THEN {node_of_id} END;

  -- The least ID of the tick that holds this time. Before the epoch, that is 0.
  CREATE OR REPLACE FUNCTION rimeid.first_id_at(moment timestamptz) RETURNS bigint LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN div(greatest(extract(epoch FROM greatest(moment, to_timestamp(0)) - to_timestamp(0)) * 1000 - {epoch_ms}, 0), {tick_ms})::bigint * {time_unit};
