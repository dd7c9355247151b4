// grammY on Node's own HTTP server. It answers after the handler; tuned, it sets no timer per update.
const { createServer } = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const { Bot, webhookCallback } = require("grammy");

const { TGBELT_API_URL, BENCH_PORT, TGBELT_WEBHOOK_SECRET, TGBELT_TOKEN, BENCH_TUNED } = process.env;
if (!TGBELT_API_URL) throw new Error("TGBELT_API_URL is unset, so grammY would call the real Telegram.");

const bot = new Bot(TGBELT_TOKEN, { client: { apiRoot: TGBELT_API_URL } });

bot.on("message:text", async (ctx) => {
  const { text } = ctx.message;
  if (!text.endsWith(" 0")) await sleep(Number(text.split(" ").at(-1)));
  await ctx.reply(text);
});

const handle = webhookCallback(bot, "http", {
  secretToken: TGBELT_WEBHOOK_SECRET,
  timeoutMilliseconds: BENCH_TUNED === "1" ? Infinity : undefined,
});

// A web framework would answer a failure with 500, and Telegram then delivers the update again.
const server = createServer((request, response) =>
  handle(request, response).catch(() => response.writeHead(500).end()),
);
const ready = () => console.log('{"event":"ready"}');
bot.init().then(() => server.listen(Number(BENCH_PORT), "127.0.0.1", ready));
