// The Model tab. It follows the sample in Inspect whenever it is in sight.

const FEATURES = {
  Chat: "Ask about the sample in Inspect, and put a good answer into it with one click.",
  "Loss for each token": "See where the model struggles with your labels, and what it would say instead.",
  "Does it need the picture?": "Compare the loss with a blank picture, and find the tiles that a token needs.",
  "Train against serve": "Find the first token at which the prompt at inference departs from training.",
};

let model = null;
const loader = new Loader((loaded) => {
  model = loaded?.offer.name ?? null;
  welcome.hidden = Boolean(model);
  work.hidden = true;
  fill(alert);
  update();
});
// A request may have failed because another visitor changed the model.
const recheck = () => loader.refresh();
const chat = new Chat(recheck);
const loss = new Loss(recheck);
const alert = h(".vi-alert", { role: "alert", "data-testid": "sample-error" });
const work = h(".vi-work", { hidden: "" }, chat.element, loss.element);
const welcome = h(".vi-features", Object.entries(FEATURES).map(([title, text]) => h("div", h("h2", title), h("p.vi-note", text))));
root.classList.add("vi-model");
fill(root, h(".vi-main", loader.element, alert, welcome, work));

const redraw = vi.latestOnly(async (request) => {
  const reply = await api.tokens(request).catch((error) => error);
  if (request.model !== model) return;
  work.inert = reply instanceof Error;
  fill(alert, work.inert && reply.message);
  if (work.inert) return recheck();
  work.hidden = false;
  chat.follow(request, reply);
  loss.follow(request, reply);
});

function update() {
  if (model && root.checkVisibility()) redraw({ model, current: app.state });
}

new IntersectionObserver(([entry]) => entry.isIntersecting && (recheck(), update())).observe(root);
app.subscribe(update);
