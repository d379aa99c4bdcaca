import { describe, expect, test } from 'vitest';
import { startInbox } from '../../support/inbox.js';
import { sendMany } from '../seed.js';
import { failing, HAS_BROWSER, useBrowser } from './browser.js';

const HANDLER = `a${'LongName'.repeat(7)}`;

/** An inbox whose lists all have rows, with long texts in them. Returns the paths of its pages. */
async function startCrowded() {
  const inbox = await startInbox({ handlers: { [HANDLER]: failing('x'.repeat(600)) } });
  await sendMany(inbox, 51, (n) => ({ extractionGroupId: 'zip', extractionGroupIndex: n, extractionGroupTotal: 60 }));
  await inbox.post('portal', 'not JSON');
  const [{ eventId }] = await inbox.settled();
  await inbox.api('/erase', { id: eventId, reason: 'word '.repeat(200) });
  await inbox.api(`/handlers/${HANDLER}/pause`, { reason: 'y'.repeat(1_000) });
  const [[held], [group], [, action]] = await Promise.all(['/held', '/groups', '/audit'].map(inbox.api.items));
  const paths = [
    ...['/', '/events', '/jobs?state=dead', '/dead', '/held', '/groups', '/audit'],
    ...[`/events/${eventId}`, `/held/${held.id}`, `/groups/${group.key}`, `/find?text=${eventId}`],
    ...[`/actions/resume?handler=${HANDLER}`, `/actions/erase?id=${eventId}`, `/audit/${action.id}`],
  ];
  return { inbox, paths };
}

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test('on a phone, every control and every link outside a sentence is 44 px in both directions', async () => {
    const { inbox, paths } = await startCrowded();
    const { page } = await signIn(inbox, '/', { viewport: { width: 360, height: 740 } });
    const targets = page.locator('button, select, summary, .check, input:not(.check *), a:not(p:not(.line) a, .skip)');

    const small = new Set();
    for (const path of paths) {
      await page.goto(path);
      const found = await targets.evaluateAll((all) =>
        all
          .filter((each) => each.checkVisibility() && Math.min(each.offsetWidth, each.offsetHeight) < 44)
          .map((each) => each.outerHTML),
      );
      if (found.length > 0) small.add(`${path}: ${found[0]}`);
    }
    expect([...small]).toEqual([]);
  });

  test('long reasons and handler names widen no page, and squeeze no column', async () => {
    const { inbox, paths } = await startCrowded();
    const { page } = await signIn(inbox, '/');

    const faults = [];
    for (const path of paths) {
      await page.goto(path);
      for (const width of [360, 900, 1280]) {
        await page.setViewportSize({ width, height: 800 });
        if ((await page.evaluate('document.documentElement.scrollWidth')) > width)
          faults.push(`${path} is wider than ${width}`);
        const tallest = await page
          .locator('td')
          .evaluateAll((cells) => Math.max(...cells.map((cell) => cell.offsetHeight)));
        if (tallest > 240) faults.push(`${path} has a cell of ${tallest} px at ${width}`);
      }
    }
    expect(faults).toEqual([]);
  });
});
