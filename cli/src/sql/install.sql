-- Installs rimeid.next_id(), which makes IDs on node {node} of the layout {layout}.
-- No generator may use that node. Unless it is outside their range, it must be reserved in their store,
-- in each environment: rimeid store reserve {name} --node {node} --store URL
-- Two databases that run this same script make the same IDs. If theirs must differ, give each its own node.
--
-- It needs PostgreSQL 15 or later, and the right to create a schema. It is one statement, and can be run again.
DO $install$
DECLARE
  usual_path pg_catalog.text := pg_catalog.current_setting('search_path');
  records pg_catalog.regclass;
  is_leasable boolean;
BEGIN
  -- A function whose body is RETURN looks its names up now, and not when it is called.
  PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
  -- This lock is for installations, and the one with the key 1 for new ticks.
  PERFORM pg_advisory_xact_lock(1919511909, 0);

  -- If generators lease their nodes from this database, make sure that they cannot get this one.
  FOR records IN SELECT oid FROM pg_class WHERE relname = 'rimeid_records' AND relkind = 'r'
      AND has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT') LOOP
    EXECUTE $$SELECT bool_or({node} BETWEEN substring(value FROM ' layout={layout} nodes=([0-9]+)')::bigint
                                    AND substring(value FROM ' nodes=[0-9]+-([0-9]+)')::bigint)
              AND NOT bool_or(name = '{node}' AND value ~ ' released=false .* host=reserved:') FROM $$ || records INTO is_leasable;
    IF is_leasable THEN
      RAISE USING MESSAGE = 'generators can lease node {node} from ' || records || ', and would repeat its IDs',
        HINT = 'First run rimeid store reserve {name} --node {node} --store URL, with the URL of this database.';
    END IF;
  END LOOP;

  IF to_regnamespace('rimeid') IS NULL THEN
    CREATE SCHEMA rimeid;
  ELSIF to_regprocedure('rimeid.layout()') IS NOT NULL THEN
    IF rimeid.layout() <> '{layout}' THEN
      RAISE USING MESSAGE = 'rimeid is installed with the layout ' || rimeid.layout() || ', whose IDs another layout could repeat';
    ELSIF (SELECT pg_get_userbyid(proowner) FROM pg_proc WHERE oid = to_regprocedure('rimeid.next_id()')) <> current_user THEN
      RAISE USING MESSAGE = 'rimeid.next_id() belongs to another role, so run this after SET ROLE to that one';
    END IF;
  END IF;

  -- Generators whose store is this database find the node by this, and by the counter's name.
  CREATE OR REPLACE FUNCTION rimeid.layout() RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN '{layout}';

  -- When an ID was made, or NULL for a number that is no ID of this layout.
  CREATE OR REPLACE FUNCTION rimeid.time_of(id bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN id >> {time_shift} BETWEEN 0 AND {max_tick}
      THEN to_timestamp(((id >> {time_shift}) * {tick_ms} + {epoch_ms})::float8 / 1000) END;

  -- The least ID of the tick that holds this time. Before the epoch, that is 0.
  CREATE OR REPLACE FUNCTION rimeid.first_id_at(moment timestamptz) RETURNS bigint LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN div(greatest(extract(epoch FROM greatest(moment, to_timestamp(0)) - to_timestamp(0)) * 1000 - {epoch_ms}, 0), {tick_ms})::bigint * {time_unit};

  -- The rest is how an ID is made. A sequence, the counter, has a tick in its high bits and a count in
  -- its low 22. Only the counts up to {max_seq} become IDs. So millions of unused values lie between one
  -- tick and the next, and callers can go on drawing while one of them moves the counter to a new tick.

  -- The clock, in the counter's ticks.
  CREATE OR REPLACE FUNCTION rimeid.tick_now() RETURNS bigint LANGUAGE sql
    RETURN floor((date_part('epoch', clock_timestamp()) * 1000 - {origin_ms}) / {tick_ms})::bigint;

  -- Whether a value's count fits an ID, and its tick is the present one.
  CREATE OR REPLACE FUNCTION rimeid.is_current(drawn bigint) RETURNS boolean LANGUAGE sql
    RETURN drawn & 4194303 <= {max_seq} AND drawn >> 22 = rimeid.tick_now();

  CREATE OR REPLACE FUNCTION rimeid.id_of(drawn bigint, node_bits bigint) RETURNS bigint LANGUAGE sql IMMUTABLE
    RETURN ((drawn >> 22) + {origin_tick}) * {time_unit} + node_bits + ((drawn & 4194303) << {seq_shift});

  -- A number that differs in a restored dump, and in a database that had this one as its template.
  CREATE OR REPLACE FUNCTION rimeid.here(counter regclass) RETURNS bigint LANGUAGE sql
    RETURN (SELECT hashtextextended(concat_ws(' ', system_identifier, oid, counter::oid), 0)
            FROM pg_control_system(), pg_database WHERE datname = current_database());

  IF to_regclass('rimeid.counter_{node}') IS NULL THEN
    -- A crash or a fail-over may lose the counter's last values. It is unlogged, so it then starts
    -- again from 1, and that can be noticed. With a cache, a session would draw values that are past.
    CREATE UNLOGGED SEQUENCE rimeid.counter_{node} CACHE 1;
    -- A recent tick of the counter. This one outlives a crash.
    CREATE SEQUENCE rimeid.mark_{node};
    -- The database that the node belongs to.
    CREATE SEQUENCE rimeid.home_{node} MINVALUE -9223372036854775808;
    PERFORM setval('rimeid.counter_{node}', greatest(rimeid.tick_now(), 1) * 4194304 + {max_seq} + 1),
            setval('rimeid.home_{node}', rimeid.here('rimeid.counter_{node}'));
  END IF;

  -- next_id calls this when the value that it drew cannot be used. It draws again under a lock, and
  -- moves the counter to a later tick if it has to.
  CREATE OR REPLACE FUNCTION rimeid.next_id_slowly() RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
  DECLARE
    drawn bigint;
    tick bigint;
    clock bigint;
    mark bigint;
  BEGIN
    PERFORM pg_advisory_xact_lock(1919511909, 1);
    -- Another session may have done the work while this one waited.
    drawn := nextval('rimeid.counter_{node}');
    -- Calls that fail go on drawing. If they have used half of the unused values, pass over a tick.
    tick := (drawn + 2097152) >> 22;
    clock := rimeid.tick_now();
    mark := coalesce(pg_sequence_last_value('rimeid.mark_{node}'), 1);

    -- Refuse to run in a copy of the database. That test is slow, and no copy is made in 10 ms. So if the
    -- counter was used within that time, the test waits until the next mark is due.
    IF clock - tick NOT BETWEEN 0 AND {just_used} OR clock > mark + {mark_every} THEN
      IF rimeid.here('rimeid.counter_{node}') <> (SELECT last_value FROM rimeid.home_{node}) THEN
        -- Reset the counter. If it were left ahead, it would look just used when the clock reached it.
        drawn := setval('rimeid.counter_{node}', 1);
        RAISE USING ERRCODE = 'object_not_in_prerequisite_state',
          MESSAGE = 'this database is a copy, and would repeat the IDs that the original makes on node {node}',
          HINT = 'If the original has stopped for good, or their IDs never meet, run SELECT rimeid.adopt() as the '
                 'function''s owner. Otherwise install another node, with rimeid sql --name.';
      END IF;
    END IF;

    IF drawn & 4194303 > {max_seq} OR tick - clock NOT BETWEEN 0 AND {max_lead} THEN
      IF tick < mark THEN
        -- The counter was lost, and perhaps the last marks too. Skip all that it may have reached.
        tick := greatest(mark, clock) + {max_lead};
      END IF;
      tick := greatest(tick + 1, {first_tick});

      -- A full tick lasts for its whole length, so that the counter never gains on the clock.
      IF tick > clock THEN
        PERFORM pg_sleep({tick_ms} / 1000.0);
        clock := rimeid.tick_now();
      END IF;
      tick := greatest(tick, clock);
      IF tick > {last_tick} THEN
        RAISE USING ERRCODE = 'sequence_generator_limit_exceeded',
          MESSAGE = 'the server''s clock is past the last ID that rimeid.next_id() can make';
      ELSIF tick > clock + {max_lead} THEN
        RAISE USING ERRCODE = 'object_not_in_prerequisite_state',
          MESSAGE = 'the server''s clock is more than 10 s behind the next ID of node {node}, whose time is '
                    || rimeid.time_of(rimeid.id_of(tick << 22, 0)),
          HINT = 'After a crash or a fail-over, wait. Otherwise correct the clock, or install another node with rimeid sql --name.';
      END IF;

      drawn := setval('rimeid.counter_{node}', tick << 22);
      IF tick > mark + {mark_every} THEN
        PERFORM setval('rimeid.mark_{node}', tick);
      END IF;
    END IF;
    -- Undoing the block gives the lock back at once, however long the caller's transaction lasts. It
    -- does not undo a sequence or a variable.
    RAISE SQLSTATE 'RM000';
  EXCEPTION WHEN SQLSTATE 'RM000' THEN
    RETURN rimeid.id_of(drawn, {node_bits});
  END $$;

  -- It runs with its owner's rights, so that no caller needs any on the sequences. Setting search_path
  -- would slow every call, so it has no operator, and every name has its schema.
  CREATE OR REPLACE FUNCTION rimeid.next_id() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER AS $$
  DECLARE
    drawn pg_catalog.int8 := pg_catalog.nextval('rimeid.counter_{node}');
  BEGIN
    RETURN CASE WHEN rimeid.is_current(drawn) THEN rimeid.id_of(drawn, {node_bits}) ELSE rimeid.next_id_slowly() END;
  END $$;

  -- Lets a copy take the original's place. Its counter is then treated as lost. Only the owner can do this.
  CREATE OR REPLACE FUNCTION rimeid.adopt() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
  BEGIN
    IF rimeid.here('rimeid.counter_{node}') <> (SELECT last_value FROM rimeid.home_{node}) THEN
      PERFORM setval('rimeid.counter_{node}', 1);
      PERFORM setval('rimeid.home_{node}', rimeid.here('rimeid.counter_{node}'));
    END IF;
  END $$;

  PERFORM set_config('search_path', usual_path, true);
END $install$;
