-- Whether an operator has erased one of the group's parts.
create function webhook_inbox.has_erased_part(of_group uuid) returns boolean language sql
return (
  select true from webhook_inbox.group_parts p
  where group_key = of_group and (select erased_by from webhook_inbox.events where id = p.event_id) = 'operator' limit 1
) is not null;
