const figures = JSON.parse(document.getElementById("figures").textContent);

function draw() {
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
  for (const { id, figure } of figures) {
    const axis = (given) => ({ ...given, gridcolor: colour("--line"), fixedrange: true });
    const layout = {
      xaxis: axis(figure.layout.xaxis),
      yaxis: axis(figure.layout.yaxis),
      font: { color: colour("--ink"), family: "system-ui, sans-serif" },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      height: 320 + 20 * Math.max(figure.data.length, 2),
      margin: { l: 60, r: 24, t: 10, b: 70 + 20 * Math.max(figure.data.length, 2), autoexpand: false },
      showlegend: true,
      legend: { x: 0, y: -0.26, yanchor: "top", font: { size: 11 } },
    };
    Plotly.react(id, figure.data, layout, { displayModeBar: false, responsive: true });
  }
}

draw();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
