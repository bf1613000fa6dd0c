  -- MAKING AN ID

  -- Only the counts up to {max_seq} become IDs. So millions of unused values lie between one tick and the
  -- next, and callers can go on drawing while one of them moves the counter to a new tick.

  -- Whether a value's count fits an ID, and its tick is the present one. Comparing times is quicker than tick_now.
  CREATE OR REPLACE FUNCTION rimeid.is_current(drawn bigint) RETURNS boolean LANGUAGE sql
    RETURN drawn & 4194303 <= {max_seq}
       AND timestamptz '{origin}' + (drawn >> 22) * interval '{tick_ms} ms' = date_bin('{tick_ms} ms', rimeid.clock(), '{origin}');

  CREATE OR REPLACE FUNCTION rimeid.id_of(drawn bigint, node_bits bigint) RETURNS bigint LANGUAGE sql IMMUTABLE
    RETURN ((drawn >> 22) + {origin_tick}) * {time_unit} + node_bits + ((drawn & 4194303) << {seq_shift});

  -- next_id calls this when the value that it drew cannot be used. It draws again under a lock, and
  -- moves the counter to a later tick if it has to. Both have the node written into them, so that a call
  -- which is under way while another node is installed keeps to the old one.
  EXECUTE replace(replace($function$
  CREATE OR REPLACE FUNCTION rimeid.next_id_slowly(least_tick bigint DEFAULT 0) RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
  DECLARE
    drawn bigint;
    tick bigint;
    clock bigint;
  BEGIN
    PERFORM pg_advisory_xact_lock(1919511909, 1);
    -- Another session may have done the work while this one waited.
    drawn := nextval('rimeid.counter_<node>');
    -- Calls that fail go on drawing. If they have used half of the unused values, pass over a tick.
    tick := (drawn + 2097152) >> 22;
    clock := rimeid.tick_now();

    IF drawn & 4194303 > {max_seq} OR tick - clock NOT BETWEEN 0 AND {max_lead} OR tick < least_tick THEN
      tick := greatest(tick + 1, least_tick, {first_tick});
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
        PERFORM rimeid.refuse_to_run_ahead(tick);
      END IF;
      drawn := setval('rimeid.counter_<node>', tick << 22);
    END IF;
    -- Undoing the block gives the lock back at once, however long the caller's transaction lasts. It
    -- does not undo a sequence or a variable.
    RAISE SQLSTATE 'RM000';
  EXCEPTION WHEN SQLSTATE 'RM000' THEN
    RETURN rimeid.id_of(drawn, <bits>);
  END $$ $function$, '<node>', node::text), '<bits>', node_bits::text);

  CREATE OR REPLACE FUNCTION rimeid.refuse_to_run_ahead(tick bigint) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
  BEGIN
    RAISE USING ERRCODE = 'object_not_in_prerequisite_state',
      MESSAGE = concat('the server''s clock is more than 10 s behind the sequence ', rimeid.counter(),
                       ', which is at ', to_timestamp((tick::float8 * {tick_ms} + {origin_ms}) / 1000)),
      HINT = 'If the clock is wrong, correct it. If it was far ahead, or the sequence has been set or copied with a margin, '
             'install another node, with rimeid sql --name. Leave the schema rimeid out when you copy sequences.';
  END $$;

  -- When the server started, and a number that changes at a crash or a promotion: the time at which its
  -- statistics began, plus its timeline. Two sequences keep them as they were when a session last looked.
  CREATE OR REPLACE FUNCTION rimeid.server_times(OUT started bigint, OUT counting bigint) LANGUAGE sql
    RETURN (SELECT ROW((extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint,
                       (extract(epoch FROM coalesce(stats_reset, pg_postmaster_start_time())) * 1000000)::bigint + coalesce(rimeid.timeline(), 0))
            FROM pg_stat_get_archiver());
  IF to_regclass('rimeid.seen_started') IS NULL THEN
    CREATE SEQUENCE rimeid.seen_started;
    CREATE SEQUENCE rimeid.seen_counting;
  END IF;
  -- A dump of the schema alone has the sequences, but no values.
  PERFORM setval('rimeid.seen_started', started), setval('rimeid.seen_counting', counting) FROM rimeid.server_times()
  WHERE pg_sequence_last_value('rimeid.seen_counting') IS NULL;

  -- What a session must make sure of before its first ID. No session outlives a crash, a fail-over or a copy.
  CREATE OR REPLACE FUNCTION rimeid.check_server() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
  DECLARE
    server record;
    is_new_start boolean;
    has_changed boolean;
    has_replayed boolean := true;
    tick bigint;
    mark bigint;
  BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
      RAISE USING ERRCODE = 'read_only_sql_transaction', MESSAGE = 'rimeid.next_id() cannot make an ID in a read-only transaction';
    ELSIF NOT rimeid.is_home(rimeid.node()) THEN
      RAISE USING ERRCODE = 'object_not_in_prerequisite_state',
        MESSAGE = 'this database is a copy, and would repeat the IDs that the original makes on node ' || rimeid.node(),
        HINT = 'If the original has stopped for good, or their IDs never meet, run SELECT rimeid.adopt() as the function''s owner. '
               'Otherwise install another node, with rimeid sql --store URL --database URL --name NAME, or with --own-node.';
    END IF;

    -- Other sessions do this too. So these are read before the mark, and written after it.
    SELECT * INTO server FROM rimeid.server_times();
    is_new_start := server.started IS DISTINCT FROM pg_sequence_last_value('rimeid.seen_started');
    has_changed := server.counting IS DISTINCT FROM pg_sequence_last_value('rimeid.seen_counting');
    IF is_new_start AND to_regproc('aurora_version') IS NULL THEN
      has_replayed := pg_last_wal_replay_lsn() IS NOT NULL;
    END IF;
    -- After a crash or a fail-over, the counter may lack its last 10 s, and the clock may be behind the one that
    -- made them. Waiting is the only way past those IDs, since a jump ahead could be lost in its turn.
    tick := pg_sequence_last_value(rimeid.counter()) >> 22;
    mark := coalesce(pg_sequence_last_value(rimeid.mark()), 1);
    IF is_new_start AND has_replayed OR has_changed OR mark > greatest(tick, rimeid.tick_now()) + {max_lead} + 1 THEN
      mark := setval(rimeid.mark(), greatest(tick, rimeid.tick_now()) + {max_lead} + 1);
      PERFORM setval('rimeid.seen_counting', server.counting);
    END IF;
    PERFORM setval('rimeid.seen_started', server.started) WHERE is_new_start;

    IF tick < mark THEN
      IF tick > rimeid.tick_now() + {max_lead} THEN
        PERFORM rimeid.refuse_to_run_ahead(tick);
      END IF;
      PERFORM pg_sleep((mark - rimeid.tick_now()) * {tick_ms} / 1000.0);
      PERFORM rimeid.next_id_slowly(mark);
    END IF;
  END $$;

  -- It is declared immutable so that the planner calls it, once in each session, and keeps its result.
  CREATE OR REPLACE FUNCTION rimeid.checked(counter regclass) RETURNS regclass LANGUAGE plpgsql IMMUTABLE AS $$
  BEGIN
    PERFORM rimeid.check_server();
    RETURN counter;
  END $$;

  -- It runs with its owner's rights, so that no caller needs any on the sequences. Setting search_path
  -- would slow every call, so it has no operator, and every name has its schema.
  EXECUTE replace(replace($function$
  CREATE OR REPLACE FUNCTION rimeid.next_id() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER AS $$
  DECLARE
    drawn pg_catalog.int8 := pg_catalog.nextval(rimeid.checked('rimeid.counter_<node>'));
  BEGIN
    RETURN CASE WHEN rimeid.is_current(drawn) THEN rimeid.id_of(drawn, <bits>) ELSE rimeid.next_id_slowly() END;
  END $$ $function$, '<node>', node::text), '<bits>', node_bits::text);

  -- Lets a copy take the original's place. Its IDs start 10 s ahead, past any of the original's. Only the owner can do this.
  CREATE OR REPLACE FUNCTION rimeid.adopt() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
  BEGIN
    IF NOT rimeid.is_home(rimeid.node()) THEN
      -- A fail-over may have lost an earlier adoption, whose IDs were ahead too.
      PERFORM pg_sleep({max_lead} * {tick_ms} / 1000.0) WHERE coalesce(rimeid.timeline() > 1, true);
      PERFORM rimeid.next_id_slowly(rimeid.tick_now() + {max_lead}), setval(rimeid.mark(), 1),
              setval('rimeid.seen_started', started), setval('rimeid.seen_counting', counting) FROM rimeid.server_times();
      PERFORM setval(rimeid.home(), rimeid.here(rimeid.counter()));
    END IF;
  END $$;
