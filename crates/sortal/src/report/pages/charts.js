// Draws figures that the library made, in the page's own colours.
const drawn = new Map();

function draw(element, figure) {
  drawn.set(element, figure);
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
  const { data, layout } = structuredClone(figure);
  const axis = (given) => ({
    gridcolor: colour("--line"),
    linecolor: colour("--line"),
    zeroline: false,
    fixedrange: true,
    automargin: true,
    ...given,
    title: { standoff: 8, ...given.title },
  });
  // The legend wraps, and must not take its room from the plot.
  const named = data.filter((trace) => trace.name && trace.showlegend !== false);
  const widest = Math.max(0, ...named.map((trace) => 50 + 6.5 * trace.name.length));
  const legendRows = Math.ceil(named.length / Math.max(1, Math.floor((element.clientWidth - 60) / widest)));
  return Plotly.react(
    element,
    data,
    {
      ...layout,
      xaxis: axis(layout.xaxis),
      yaxis: axis(layout.yaxis),
      font: { color: colour("--ink"), family: "system-ui, sans-serif" },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      width: element.clientWidth,
      height: layout.height ?? Math.min(280 + element.clientWidth / 8, 420) + 19 * legendRows,
      margin: { l: 8, r: 16, t: 8, b: 8 },
      showlegend: named.length > 0,
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    },
    { displayModeBar: false },
  );
}

const redraw = () => drawn.forEach((figure, element) => draw(element, figure));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
addEventListener("resize", redraw);
for (const source of document.querySelectorAll(".chart > script")) draw(source.parentElement, JSON.parse(source.textContent));
