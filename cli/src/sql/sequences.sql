  -- WHAT IS INSTALLED ALREADY

  CREATE OR REPLACE FUNCTION rimeid.clock() RETURNS timestamptz LANGUAGE sql RETURN clock_timestamp();

  -- The clock, in the counter's ticks.
  CREATE OR REPLACE FUNCTION rimeid.tick_now() RETURNS bigint LANGUAGE sql
    RETURN floor((extract(epoch FROM rimeid.clock()) * 1000 - {origin_ms}) / {tick_ms})::bigint;

  -- It is 1 at first, and grows at each promotion. Aurora shows none.
  CREATE OR REPLACE FUNCTION rimeid.timeline() RETURNS int LANGUAGE sql
    RETURN CASE WHEN to_regproc('aurora_version') IS NULL THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END;

  -- Version 0.2 made its counters unlogged. Its file must not be run over this one, and the new name of
  -- the parameter below sees to that.
  IF EXISTS (SELECT FROM pg_proc WHERE oid = to_regprocedure('rimeid.here(regclass)') AND proargnames[1] = 'counter') THEN
    DROP FUNCTION rimeid.here, rimeid.next_id_slowly;
  END IF;

  -- A number that differs in a restored dump, and in a database that had this one as its template.
  CREATE OR REPLACE FUNCTION rimeid.here(of_counter regclass) RETURNS bigint LANGUAGE sql
    RETURN (SELECT hashtextextended(concat_ws(' ', system_identifier, oid, of_counter::oid), 0)
            FROM pg_control_system(), pg_database WHERE datname = current_database());

  -- Whether a node was installed or adopted in this very database.
  CREATE OR REPLACE FUNCTION rimeid.is_home(of_node bigint) RETURNS boolean LANGUAGE sql
    RETURN coalesce(rimeid.here(to_regclass('rimeid.counter_' || of_node)) = pg_sequence_last_value(to_regclass('rimeid.home_' || of_node)), false);

  FOR found_here IN SELECT substr(relname, 9)::bigint AS node, oid::regclass::text AS counter FROM pg_class
      WHERE relnamespace = 'rimeid'::regnamespace AND relname ~ '^counter_[0-9]+$' AND relpersistence = 'u' LOOP
    is_home := rimeid.is_home(found_here.node);
    BEGIN
      -- This waits for the transactions that have drawn from it, and the next ones wait for this.
      EXECUTE concat('ALTER SEQUENCE ', found_here.counter, ' SET LOGGED');
    EXCEPTION WHEN internal_error THEN
      -- Some versions of PostgreSQL cannot read an unlogged sequence after a promotion.
      EXECUTE concat('DROP SEQUENCE ', found_here.counter, '; CREATE SEQUENCE ', found_here.counter);
      PERFORM setval('rimeid.home_' || found_here.node, rimeid.here(found_here.counter::regclass)) WHERE is_home;
    END;
    -- If a crash has emptied it, its mark is a tick that it had reached shortly before.
    PERFORM setval(found_here.counter, (greatest(mark, rimeid.tick_now()) + {max_lead}) << 22)
    FROM coalesce(pg_sequence_last_value(('rimeid.mark_' || found_here.node)::regclass), 1) AS mark
    WHERE is_home AND coalesce(pg_sequence_last_value(found_here.counter::regclass), 1) >> 22 < mark;
  END LOOP;
