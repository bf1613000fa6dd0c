  -- THE NODE

  -- Some nodes of any layout, if its IDs can equal ours at the same time. One of them and a node of ours
  -- make the same IDs if they agree in the bits of the mask. At most the highest 65,536 are listed.
  CREATE FUNCTION rimeid.nodes_of(layout text, first bigint, last bigint) RETURNS TABLE (number bigint, bits bigint, mask bigint) LANGUAGE sql AS $$
    WITH field AS (
      SELECT part[1] AS name, part[1] NOT IN ('time', 'seq') AND part[3] = '' AS is_node, part[2]::int AS width, place
      FROM regexp_matches(layout, '([a-z0-9_]+):([0-9]+)([a-z:]*)', 'g') WITH ORDINALITY AS fields (part, place)
    ), placed AS MATERIALIZED (
      SELECT name, is_node, (1::bigint << width) - 1 AS ones, (sum(width) OVER below - width)::int AS shift,
             (sum(width) FILTER (WHERE is_node) OVER below - width)::int AS shift_in_node
      FROM field WINDOW below AS (ORDER BY place DESC)
    )
    SELECT number, (SELECT coalesce(bit_or((number >> shift_in_node & ones) << shift), 0) FROM placed WHERE is_node),
           (SELECT ~(bit_or(ones << shift) | {varying_bits}) FROM placed WHERE NOT is_node)
    FROM generate_series(greatest(first, last - 65535), last) AS number, placed AS time,
         LATERAL (SELECT coalesce(substring(layout FROM 'tick=([0-9]+)')::numeric, 1) * CASE WHEN layout ~ '[0-9]s$' THEN 1000 ELSE 1 END) AS tick (ms)
    WHERE time.name = 'time' AND tick.ms * {time_unit} = {tick_ms} * 2::numeric ^ time.shift
      AND abs(substring(layout FROM 'epoch=([0-9]+)')::numeric - {epoch_ms}) < greatest(tick.ms, {tick_ms})
  $$;

  -- Generators may lease their nodes from this database. If it has no store yet, the lock keeps them from
  -- starting one until they can see the function.
  IF NOT EXISTS (SELECT FROM pg_class WHERE relname = 'rimeid_records' AND relkind IN ('r', 'p')) THEN
    PERFORM pg_advisory_xact_lock(hashtext('rimeid'));
  END IF;
  FOR found_here IN SELECT oid::regclass AS store FROM pg_class WHERE relname = 'rimeid_records' AND relkind IN ('r', 'p') LOOP
    BEGIN
      EXECUTE $$SELECT $1 || coalesce(jsonb_agg(jsonb_build_object('store', $2, 'namespace', namespace, 'name', name, 'value', value)), '[]')
                FROM $$ || found_here.store || $$ WHERE left(namespace, 1) <> '_' OR namespace = '_owners'$$
        INTO records USING records, found_here.store::text;
    EXCEPTION WHEN insufficient_privilege THEN
      RAISE USING ERRCODE = 'insufficient_privilege',
        MESSAGE = 'this role cannot read all of ' || found_here.store || ', so it cannot tell which nodes generators use',
        HINT = 'Grant it USAGE on that schema, and SELECT and INSERT on that table.';
    END;
  END LOOP;
  -- Each namespace's range, each lease and each owner, as the nodes from "first" to "last" of a layout.
  SELECT coalesce(jsonb_agg(use), '[]') INTO records FROM (
    SELECT it.store, it.namespace, CASE WHEN it.namespace = '_owners' THEN 'owner' WHEN it.name = 'terms' THEN 'range' ELSE 'lease' END AS kind,
           substring(coalesce(terms.value, it.value) FROM ' layout=([^ ]+)') AS layout,
           substring(it.value FROM ' nodes*=([0-9]+)')::bigint AS first, split_part(substring(it.value FROM ' nodes*=([0-9-]+)'), '-', -1)::bigint AS last,
           substring(it.value FROM ' released=false .* host=reserved:([^/ ]+)') AS reservation,
           substring(it.value FROM ' until=([0-9]+) released=false')::numeric > extract(epoch FROM clock_timestamp()) * 1000 AS is_held
    FROM jsonb_to_recordset(records) AS it (store text, namespace text, name text, value text)
    LEFT JOIN jsonb_to_recordset(records) AS terms (store text, namespace text, name text, value text)
      ON (terms.store, terms.namespace, terms.name) = (it.store, it.namespace, 'terms')) AS use;
  SELECT min(concat(namespace, ' in ', store)) INTO names
  FROM jsonb_to_recordset(records) AS use (store text, namespace text, layout text, first bigint) WHERE layout IS NULL OR first IS NULL;
  IF names IS NOT NULL THEN
    RAISE USING MESSAGE = 'a record of ' || names || ' is missing or damaged, so nobody can tell which nodes generators use',
      HINT = 'Run rimeid store check.';
  END IF;

  IF node IS NULL THEN
    -- A database keeps the node that it has, unless it is a copy.
    SELECT kept INTO node FROM CAST(substring(pg_get_functiondef(to_regprocedure('rimeid.next_id()')) FROM 'counter_([0-9]+)') AS bigint) AS kept
    WHERE rimeid.is_home(kept);
    IF node IS NOT NULL THEN
      printed_for := NULL;
    END IF;
    -- After a fail-over, a node that has no record may be in use under a lease that was lost.
    FOR found_here IN SELECT oid::regclass AS store FROM pg_class WHERE node IS NULL AND relname = 'rimeid_records' AND relkind IN ('r', 'p') LOOP
      DECLARE
        is_unnoticed bool;
        left_s numeric;
      BEGIN
        EXECUTE $$SELECT bool_or(name = 'era' AND ('x' || substring(value FROM ' incarnation=postgres-' || system_identifier || '-([0-9A-F]+)'))::bit(32)::int <> rimeid.timeline()),
                         ceil(greatest(max(substring(value FROM ' began=([0-9]+) loss=true')::numeric) + max(substring(value FROM ' reach=([0-9]+)')::numeric) + 10000,
                                       max(substring(value FROM '^rimeid-quiet/1 until=([0-9]+)')::numeric)) / 1000 - extract(epoch FROM rimeid.clock()))
                  FROM pg_control_system(), $$ || found_here.store || $$ WHERE namespace IN ('_store', '_fence')$$ INTO is_unnoticed, left_s;
        IF is_unnoticed OR left_s > 0 THEN
          RAISE USING ERRCODE = 'object_not_in_prerequisite_state',
            MESSAGE = 'this database has failed over, so any node may be in use under a lease that it has lost',
            HINT = CASE WHEN is_unnoticed THEN 'Start a generator on it, as with rimeid new --store URL, and try again when the quiet period is over.'
                        ELSE concat('Try again in ', left_s, ' s, when the quiet period is over.') END;
        END IF;
      END;
    END LOOP;
    -- It takes one that is the store's to give, and that has no record. Low nodes are often pinned.
    FOR found_here IN
      WITH use AS (SELECT * FROM jsonb_to_recordset(records) AS use (kind text, layout text, first bigint, last bigint)),
      ranges AS (SELECT first, last FROM use WHERE kind = 'range' AND layout = '{layout}'),
      used AS MATERIALIZED (SELECT DISTINCT bits, mask FROM use, rimeid.nodes_of(layout, first, last) WHERE kind <> 'range')
      SELECT number, bits FROM (TABLE ranges UNION SELECT {first_node}, {last_node} WHERE NOT EXISTS (TABLE ranges)) AS allowed (first, last),
        rimeid.nodes_of('{layout}', greatest(first, {first_node}), least(last, {last_node})) AS ours
      WHERE node IS NULL AND to_regclass('rimeid.counter_' || number) IS NULL
        AND NOT EXISTS (SELECT FROM used WHERE (used.bits # ours.bits) & used.mask = 0)
      ORDER BY number * 2 < first + last, gen_random_uuid()
    LOOP
      -- A record in each store makes the node ours, unless a generator is taking it just now.
      DECLARE
        body text := concat('rimeid-owner/1 layout={layout} node=', found_here.number, ' namespace=_rimeid.next_id()');
        checksum numeric := 14695981039346656037;
        letter text;
        store regclass;
      BEGIN
        FOREACH letter IN ARRAY string_to_array(body, NULL) LOOP
          checksum := mod((checksum - mod(checksum, 256) + (mod(checksum, 256)::int # ascii(letter))) * 1099511628211, 18446744073709551616);
        END LOOP;
        FOR store IN SELECT oid FROM pg_class WHERE relname = 'rimeid_records' AND relkind IN ('r', 'p') LOOP
          EXECUTE concat('INSERT INTO ', store, ' (namespace, name, version, value) VALUES ($1, $2, 0, $3)')
          USING '_owners', '{owner_key}' || to_hex(found_here.bits),
                body || ' sum=' || lpad(to_hex(div(checksum, 4294967296)::bigint), 8, '0') || lpad(to_hex(mod(checksum, 4294967296)::bigint), 8, '0');
        END LOOP;
        node := found_here.number;
        EXIT;
      EXCEPTION WHEN unique_violation THEN
        CONTINUE;
      END;
    END LOOP;
    IF node IS NULL THEN
      RAISE USING MESSAGE = 'generators have used every node of this database''s store',
        HINT = 'Print a file for this database with rimeid sql --store URL, which can take a node that has been used.';
    END IF;
  ELSE
    -- The database may have taken the place of the one that the file is for, or be a copy that refuses anyway.
    IF printed_for <> '' AND printed_for <> (SELECT system_identifier || '-' || oid FROM pg_control_system(), pg_database WHERE datname = current_database())
        AND coalesce(position(quote_literal(printed_for) IN pg_get_functiondef(to_regprocedure('rimeid.database()'))), 0) = 0
        AND (to_regclass('rimeid.counter_' || node) IS NULL OR rimeid.is_home(node)) THEN
      RAISE USING MESSAGE = 'this file is for another database, and both would make IDs on node ' || node,
        HINT = 'For a shard, print its own with rimeid sql --store URL --database ITS_URL --name NAME. '
               'For a migration that runs in every environment, use rimeid sql --own-node.';
    END IF;

    -- A store that has reserved the node under our name keeps everything else off it. In any other, a range
    -- that has the node will do only if the function is there already, since generators look for that.
    WITH use AS (
      SELECT * FROM jsonb_to_recordset(records) AS use (store text, namespace text, kind text, layout text, first bigint, last bigint, reservation text, is_held boolean)
    ), ours AS (SELECT bits FROM rimeid.nodes_of('{layout}', node, node))
    SELECT * INTO found_here FROM use
    WHERE store NOT IN (SELECT store FROM use WHERE (layout, first, reservation) = ('{layout}', node, '{name}'))
      AND (is_held OR kind = 'range' AND to_regclass('rimeid.counter_' || node) IS NULL)
      AND CASE WHEN layout = '{layout}' THEN node BETWEEN first AND last
          ELSE EXISTS (SELECT FROM rimeid.nodes_of(layout, first, last) AS theirs, ours WHERE (theirs.bits # ours.bits) & mask = 0 OR last - first > 65535) END
    ORDER BY reservation IS NULL, kind LIMIT 1;
    IF FOUND THEN
      RAISE USING MESSAGE = CASE WHEN found_here.reservation IS NULL
          THEN concat('the generators of namespace "', found_here.namespace, '" in ', found_here.store, ' can make the IDs of node ', node)
          ELSE concat('the IDs of node ', node, ' are reserved under the name "', found_here.reservation, '" in ', found_here.store) END
          || CASE WHEN found_here.layout <> '{layout}' THEN ', with the layout ' || found_here.layout ELSE '' END,
        HINT = 'Print a file for this database with rimeid sql --store URL, or one for every environment with rimeid sql --own-node.'
          || CASE WHEN found_here.reservation IS NULL AND found_here.layout = '{layout}'
             THEN ' To keep this node, first run rimeid store reserve {name} --node ' || node || ' --store URL.' ELSE '' END;
    END IF;
  END IF;

  -- The counter has a tick in its high bits, and a count in its low 22. With a cache, a session would draw values
  -- that are past. No ID is made before the mark's tick. The home is the database that the node belongs to.
  IF to_regclass('rimeid.counter_' || node) IS NULL THEN
    EXECUTE 'CREATE SEQUENCE rimeid.counter_' || node || ' CACHE 1';
    EXECUTE 'CREATE SEQUENCE rimeid.mark_' || node;
    EXECUTE 'CREATE SEQUENCE rimeid.home_' || node || ' MINVALUE -9223372036854775808';
    PERFORM setval('rimeid.counter_' || node, greatest(rimeid.tick_now(), 1) * 4194304 + {max_seq} + 1),
            setval('rimeid.home_' || node, rimeid.here(('rimeid.counter_' || node)::regclass));
  END IF;
  IF NOT rimeid.is_home(node) THEN
    RAISE WARNING USING MESSAGE = 'this database is a copy of one that has node ' || node || ', so rimeid.next_id() refuses here',
      HINT = 'A shard needs a file with a --name of its own. A staging copy needs SELECT rimeid.adopt().';
  END IF;
  -- This lets any role run rimeid store check.
  EXECUTE concat('GRANT SELECT ON SEQUENCE rimeid.home_', node, ' TO PUBLIC');

  -- These functions are constants.
  FOR found_here IN SELECT * FROM (VALUES
      ('node', 'bigint', node::text),
      ('counter', 'regclass', 'rimeid.counter_' || node), ('mark', 'regclass', 'rimeid.mark_' || node), ('home', 'regclass', 'rimeid.home_' || node),
      ('database', 'text', printed_for)) AS constants (name, type, value) WHERE value IS NOT NULL LOOP
    EXECUTE concat('CREATE OR REPLACE FUNCTION rimeid.', found_here.name, '() RETURNS ', found_here.type,
                   ' LANGUAGE sql IMMUTABLE RETURN CAST(text ', quote_literal(found_here.value), ' AS ', found_here.type, ')');
  END LOOP;
  SELECT bits INTO node_bits FROM rimeid.nodes_of('{layout}', node, node);
  DROP FUNCTION rimeid.nodes_of;
