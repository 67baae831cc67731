// Plays a workload's turns in SillyTavern, and prints each request with its click-to-arrival time.
//   node sillytavern_requests.mjs HARNESS WORKLOAD WINDOW TURNS
import { pathToFileURL } from "node:url";

const [harness, workload, window, turns] = process.argv.slice(2);
const { withSillyTavern } = await import(pathToFileURL(harness));

await withSillyTavern({ workload, context: Number(window) }, async (tavern) => {
  await tavern.openChat();
  const sent = [];
  for (const turn of tavern.turns.slice(0, Number(turns))) sent.push(await tavern.send(turn));
  console.log(JSON.stringify(sent));
});
