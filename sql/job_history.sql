-- What a worker must know of a job's past. It is null for a job on its first run that has no key, which most jobs are.
create function webhook_inbox.job_history(j webhook_inbox.jobs, serial_key uuid, partition_key uuid) returns json language sql stable as $$
  select case when j.attempts + j.crashes > 0 or num_nonnulls(serial_key, partition_key, j.deferred_since, j.batch_limit, j.not_before) > 0 then
    json_build_object('attempts', j.attempts, 'crashes', j.crashes, 'hasSerialKey', serial_key is not null, 'partitionKey', partition_key,
      'batchLimit', j.batch_limit, 'deferredSince', date_part('epoch', j.deferred_since) * 1000, 'delayed', j.not_before is not null) end
$$;
