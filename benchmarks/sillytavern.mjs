// Plays a workload in the real SillyTavern, and prints its times and disk writes.
//   node sillytavern.mjs PLAN     (JSON, from sillytavern.py)
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

const plan = JSON.parse(process.argv[2]);
const { withSillyTavern } = await import(pathToFileURL(plan.harness).href);
// It backs a chat up at most once in 10 s, so only turns further apart show a turn's writes.
const BETWEEN_BACKUPS = 11000;

await withSillyTavern({ workload: plan.workload }, async tavern => {
    const written = () => Number(/^write_bytes: (\d+)/m.exec(fs.readFileSync(`/proc/${tavern.serverPid}/io`, 'utf8'))[1]);
    const play = async pause => {
        await sleep(pause);
        return (await tavern.send(tavern.turns.shift())).ms;
    };
    await sleep(plan.start_seconds * 1000);
    const open = await tavern.openChat();
    const sends = [];
    for (let turn = 0; turn < plan.turns; turn++) sends.push(await play(plan.reading_seconds * 1000));
    let bytes = null;
    if (plan.disk) {
        await sleep(BETWEEN_BACKUPS);
        const before = written();
        await play(0);
        await sleep(BETWEEN_BACKUPS);
        bytes = written() - before;
    }
    console.log(JSON.stringify({ open, sends, bytes }));
});
