// Plays a chat in the real SillyTavern against an OpenAI-compatible URL, and prints what it holds.
//   node front_end.mjs PLAN.json     (written by front_end.py)
import fs from 'node:fs';
import { pathToFileURL } from 'node:url';

const plan = JSON.parse(fs.readFileSync(process.argv[2], 'utf8'));
const { withSillyTavern } = await import(pathToFileURL(plan.harness).href);

async function connect({ url, token, model }) {
    const { oai_settings } = await import('/scripts/openai.js');
    Object.assign(oai_settings, {
        custom_url: url, custom_model: model, custom_include_headers: `Authorization: Bearer ${token}`,
    });
    st.eventSource.on(st.event_types.CHAT_COMPLETION_SETTINGS_READY, body => {
        window.lastSent = body.messages;
    });
}

async function play([move, text]) {
    const click = selector => document.querySelector(selector).click();
    const type = (selector, value) => {
        const box = document.querySelector(selector);
        box.value = value;
        box.dispatchEvent(new Event('input', { bubbles: true }));
    };
    const command = line => SillyTavern.getContext().executeSlashCommandsWithOptions(line);
    const pause = () => new Promise(resolve => setTimeout(resolve, 800));
    const moves = {
        say() { type('#send_textarea', text); return generation(() => click('#send_but')); },
        swipe: () => generation(() => click('.last_mes .swipe_right')),
        async swipe_back() {
            click('.last_mes .swipe_left');
            await pause();
            await waitFor(() => st.swipeState === 'none');
        },
        continue: () => generation(() => click('#option_continue')),
        async impersonate() { await generation(() => click('#option_impersonate')); type('#send_textarea', ''); },
        async edit() {
            const message = `.mes[mesid="${st.chat.length - 3}"]`;
            click(`${message} .mes_edit`);
            await waitFor(() => document.querySelector('#curEditTextarea'));
            type('#curEditTextarea', text);
            click(`${message} .mes_edit_done`);
            await waitFor(() => st.chat.at(-3).mes === text);
            await pause();
        },
        delete: () => command(`/cut ${st.chat.length - 4}-${st.chat.length - 3}`),
        summary: () => command('/summarize'),
    };
    await moves[move]();
}

const held = await withSillyTavern(plan, async ({ evaluate }) => {
    await evaluate(connect, plan);
    for (const move of plan.moves) await evaluate(play, move);
    return evaluate(() => ({ texts: st.chat.map(message => message.mes), lastSent }));
});
console.log(JSON.stringify(held));
