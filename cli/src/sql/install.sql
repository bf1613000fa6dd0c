-- Installs rimeid.next_id(), which makes IDs of the layout {layout}.
{purpose}
--
-- It needs PostgreSQL 15 or later, and the right to create a schema. It is one statement, and can be run again.
DO $install$
DECLARE
  usual_path pg_catalog.text := pg_catalog.current_setting('search_path');
  usual_security pg_catalog.text := pg_catalog.current_setting('row_security');
  -- NULL if the database is to choose.
  node pg_catalog.int8 := {node};
  node_bits pg_catalog.int8;
  -- The database that this file was printed for, "own" if it chooses its node, or else empty.
  printed_for pg_catalog.text := '{database}';
  records pg_catalog.jsonb := '[]';
  found_here pg_catalog.record;
  names pg_catalog.text;
  is_home pg_catalog.bool;
BEGIN
  -- A function whose body is RETURN looks its names up now, and not when it is called. And a policy that
  -- hides rows must give an error.
  PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true), pg_catalog.set_config('row_security', 'off', true);
  -- This lock is for installations, and the one with the key 1 for new ticks.
  PERFORM pg_advisory_xact_lock(1919511909, 0);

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

{reading}
{sequences}
{choosing}
{making}
{converting}
  PERFORM set_config('search_path', usual_path, true), set_config('row_security', usual_security, true);
END $install$;
