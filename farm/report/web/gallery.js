// View selection. The URL fragment holds the key of a view or a frame, so links can be shared.

const cards = [...document.querySelectorAll(".card")];
let currentCard = null;

function openCard(card, frameKey) {
  currentCard?.removeAttribute("aria-current");
  currentCard = card;
  card.ariaCurrent = true;
  openView(card.dataset.directory, frameKey);
}

function openViewFromUrl() {
  const key = location.hash.slice(1);
  const card = cards.find((card) => `${key}_`.startsWith(`${card.dataset.key}_`));
  if (card || !currentCard) openCard(card ?? cards[0], key);
}

function stepView(step) {
  const visibleCards = cards.filter((card) => !card.hidden || card === currentCard);
  const index = (visibleCards.indexOf(currentCard) + step) % visibleCards.length;
  location.replace(visibleCards.at(index).hash);
}

for (const card of cards) {
  const image = card.querySelector("img");
  const thumbnailCount = Number(card.dataset.thumbnailCount);
  image.onpointermove = ({ offsetX }) => {
    const fraction = offsetX / image.clientWidth;
    const index = Math.min(Math.floor(fraction * thumbnailCount), thumbnailCount - 1);
    image.style.objectPosition = `${(100 * index) / Math.max(thumbnailCount - 1, 1)}% 0`;
  };
  card.onclick = () => scrollTo({ top: 0 });
}

getElement("filter").oninput = ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const card of cards) {
    card.hidden = !words.every((word) => card.textContent.toLowerCase().includes(word));
  }
  getElement("no-match").hidden = cards.some((card) => !card.hidden);
};

getElement("previous").onclick = () => stepView(-1);
getElement("next").onclick = () => stepView(1);

addEventListener("keydown", ({ key, target, altKey, metaKey }) => {
  if (target === getElement("filter") || metaKey) return;
  if (key === "[" || key === "]") stepView(key === "]" ? 1 : -1);
  // The browser's history, sliders and radio buttons use the arrow keys themselves.
  if (altKey || target.type === "range" || target.type === "radio") return;
  if (key === "ArrowLeft" || key === "ArrowRight") stepFrame(key === "ArrowRight" ? 1 : -1);
});
addEventListener("hashchange", openViewFromUrl);
openViewFromUrl();
