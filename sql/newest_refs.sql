-- The newest `each_at_most` refs for each of these folded texts. The planner assumes that every text is rare, and would
-- sort all the refs of a common name such as scan.pdf. The settings make it read the index in order.
create function webhook_inbox.newest_refs(texts text[], each_at_most int, at_most int) returns setof webhook_inbox.refs
language plpgsql stable rows 10
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
begin
  return query
  select r.* from unnest(texts) as wanted (folded), lateral (
    select * from webhook_inbox.refs where hashtextextended(folded, 0) = any (array[hashtextextended(wanted.folded, 0)])
    order by hashtextextended(folded, 0) desc, id desc limit each_at_most) r
  where r.folded = wanted.folded limit at_most;
end $$;
