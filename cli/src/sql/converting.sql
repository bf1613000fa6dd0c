  -- ADOPTING IT

  -- Gives a serial or identity column the function as its default. The old keys stay as they are. It does not
  -- wait long for its lock, since every query on the table would queue behind it.
  CREATE OR REPLACE FUNCTION rimeid.convert(of_table regclass, of_column name) RETURNS void LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s' AS $$
  DECLARE
    shown text := concat(of_table, '.', quote_ident(of_column));
    it record;
    widening text;
  BEGIN
    SELECT attnum, attidentity, (SELECT typcategory FROM pg_type WHERE oid = atttypid), pg_get_expr(adbin, adrelid) AS old_default INTO it
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = of_table AND attname = of_column AND attnum > 0 AND NOT attisdropped;
    IF NOT FOUND THEN
      RAISE USING ERRCODE = 'undefined_column', MESSAGE = 'there is no column ' || shown;
    ELSIF (SELECT relkind NOT IN ('r', 'p') FROM pg_class WHERE oid = of_table) THEN
      RAISE USING ERRCODE = 'wrong_object_type', MESSAGE = of_table || ' is no table; convert the table that it shows';
    ELSIF it.old_default IS NULL AND it.attidentity = ''
        AND EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND conrelid = of_table AND it.attnum = ANY (conkey)) THEN
      RAISE USING MESSAGE = shown || ' refers to another key, and makes none of its own; convert that key';
    ELSIF it.typcategory <> 'N' THEN
      RAISE USING ERRCODE = 'datatype_mismatch', MESSAGE = shown || ' is no integer';
    ELSIF it.old_default !~ '^(nextval[(].*|rimeid[.]next_id[(])[)]$' THEN
      RAISE USING MESSAGE = concat(shown, ' has the default ', it.old_default, ', whose values an ID could repeat'),
        HINT = 'If it cannot, drop that default first.';
    END IF;

    -- The column and all that refer to it, also by way of others, each with the type that its own is built on.
    WITH RECURSIVE keys (relid, attnum) AS (
      SELECT of_table::oid, it.attnum
      UNION SELECT conrelid, conkey[array_position(confkey, keys.attnum)]
            FROM keys JOIN pg_constraint ON contype = 'f' AND confrelid = relid AND keys.attnum = ANY (confkey)
    ), typed (relid, name, type, modifier) AS (
      SELECT relid, attname, atttypid, atttypmod FROM keys JOIN pg_attribute ON (attrelid, pg_attribute.attnum) = (relid, keys.attnum)
      UNION SELECT relid, name, typbasetype, typtypmod FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd'
    )
    SELECT string_agg(DISTINCT concat('ALTER TABLE ', coalesce(pg_partition_root(relid), relid::regclass),
                                      ' ALTER COLUMN ', quote_ident(name), ' TYPE bigint;'), chr(10))
    INTO widening FROM typed JOIN pg_type ON oid = type
    WHERE typtype <> 'd' AND type <> 'bigint'::regtype
      AND NOT (type = 'numeric'::regtype AND (modifier < 0 OR ((modifier - 4) >> 16) - ((modifier - 4) & 2047) >= 19));
    IF widening IS NOT NULL THEN
      RAISE USING ERRCODE = 'datatype_mismatch', MESSAGE = concat('IDs do not fit ', shown, ', or a column that refers to it; first run:', chr(10), widening),
        HINT = 'Each of these rewrites its table, and locks it meanwhile. Drop any view of those columns first, and create it again afterwards.';
    END IF;

    IF it.old_default IS DISTINCT FROM 'rimeid.next_id()' THEN
      IF pg_sequence_last_value(pg_get_serial_sequence(of_table::text, of_column)::regclass) >= rimeid.first_id_at(clock_timestamp()) THEN
        RAISE USING MESSAGE = concat('the keys of ', shown, ' have reached the IDs of the present, which could repeat them');
      END IF;
      IF it.attidentity <> '' THEN
        EXECUTE concat('ALTER TABLE ', of_table, ' ALTER COLUMN ', quote_ident(of_column), ' DROP IDENTITY');
      END IF;
      EXECUTE concat('ALTER TABLE ', of_table, ' ALTER COLUMN ', quote_ident(of_column), ' SET DEFAULT rimeid.next_id()');
    END IF;
  END $$;
