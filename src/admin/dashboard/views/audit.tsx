import type { AuditRecord } from '../../../store/reports/audit.js';
import { printable } from '../../../telemetry/printable.js';
import { capitalise, describeAudit, VERBS } from '../../format-verbs.js';
import type { Outcome, Verb } from '../../outcome.js';
import { Link } from './controls.js';
import { type Choices, Filters, NoMatch, useFilters } from './filters.js';
import { Layout } from './layout.js';
import { detailsOf, OutcomeDetails } from './outcome.js';
import { type Listing, Paged } from './paged.js';
import { Empty, Facts, Lines, Table, Time } from './parts.js';
import { linkTo, ownPath, useVisit } from './visit.js';

const columns = {
  When: ({ at }: AuditRecord) => <Time at={at} exact />,
  Who: ({ actor }: AuditRecord) => <Link to={linkTo('/audit', { actor })}>{printable(actor)}</Link>,
  What: (record: AuditRecord) => <Link to={`/audit/${record.id}`}>{printable(describeAudit(record))}</Link>,
  'Selected by': ({ filter }: AuditRecord) =>
    Object.entries(filter).map(([name, value]) => (
      <small>
        {name}: {name === 'id' ? <Link to={linkTo('/find', { text: value })}>{value}</Link> : printable(value)}
      </small>
    )),
  Why: ({ reason }: AuditRecord) => reason && <Lines text={reason} />,
};

export function AuditPage({ page, choices }: { page: Listing<AuditRecord>; choices: Choices }) {
  return (
    <Layout title="Audit">
      <Filters fields={['actor', 'action', 'handler', 'since', 'until']} choices={choices} mistake={page.mistake} />
      <Paged page={page} columns={columns}>
        {Object.keys(useFilters()).length > 0 ? (
          <NoMatch />
        ) : (
          <Empty title="No operator has changed anything">
            Every action is listed here, from the dashboard, the commands and the API. To see who took it, give each
            operator an <code>ADMIN_TOKEN_&lt;NAME&gt;</code>.
          </Empty>
        )}
      </Paged>
      {useFilters().action !== 'read' && (
        <p class="faint">
          This list leaves out{' '}
          <Link to={linkTo('/audit', { ...useFilters(), handler: undefined, action: 'read' })}>
            who has read payloads
          </Link>
          .
        </p>
      )}
    </Layout>
  );
}

/** One action, with all that it reported. An operator whose action left something out comes here. */
export function ActionPage({ record, outcome }: { record: AuditRecord; outcome: Outcome }) {
  const back = useVisit().url.searchParams.get('back');
  const details = record.action in VERBS && detailsOf(outcome, record.action as Verb, record.filter);
  const { When, Who, Why, 'Selected by': selection } = columns;
  const subjectIds = record.read?.subjectIds ?? [];
  const goBack = back && (
    <Link class="button" to={ownPath(back)}>
      Go back
    </Link>
  );
  return (
    <Layout title={printable(capitalise(describeAudit(record)))} aside={goBack}>
      <Facts
        facts={{
          When: When(record),
          Who: Who(record),
          'Selected by': Object.keys(record.filter).length > 0 && selection(record),
          Why: Why(record),
          [record.count > subjectIds.length ? `The first ${subjectIds.length}` : 'Deliveries']:
            subjectIds.length > 0 &&
            subjectIds.map((id) => (
              <Link class="id" to={linkTo('/find', { text: id })}>
                {id}
              </Link>
            )),
        }}
      />
      {details && (
        <div class="card dialog">
          <OutcomeDetails {...details} />
        </div>
      )}
    </Layout>
  );
}

export function ActionsTaken({ actions }: { actions: AuditRecord[] }) {
  if (actions.length === 0) return null;
  const { When, Who, What, Why } = columns;
  return (
    <>
      <h2>What operators did</h2>
      <Table rows={actions} columns={{ When, Who, What, Why }} />
    </>
  );
}
