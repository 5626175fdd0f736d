"use strict";

// Plays each replay on its canvas. A car's rows are [time, x, y, heading, speed].
const VIEW_WIDTHS = 7; // how many road widths the canvas's height spans
const TRAIL_S = 3;

function rowAt(rows, time) {
  const next = rows.findIndex((row) => row[0] > time);
  if (next < 1) return rows.at(next);
  const [before, after] = [rows[next - 1], rows[next]];
  const share = (time - before[0]) / (after[0] - before[0]);
  return before.map((value, i) => value + share * (after[i] - value));
}

function pathThrough(points) {
  const path = new Path2D();
  for (const [x, y] of points) path.lineTo(x, y);
  return path;
}

class Replay {
  constructor(figure) {
    Object.assign(this, JSON.parse(figure.querySelector("script").textContent));
    for (const name of ["canvas", "button", "input", "select"]) this[name] = figure.querySelector(name);
    this.pen = this.canvas.getContext("2d");
    this.road = pathThrough(this.centre);
    this.road.closePath();
    this.duration = this.input.max = Math.max(...this.cars.map((car) => car.rows.at(-1)[0]));
    this.playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;

    this.button.onclick = () => { this.playing = !this.playing; this.wake(); };
    this.input.oninput = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    new IntersectionObserver((entries) => {
      this.inView = entries.at(-1).isIntersecting;
      this.wake();
    }).observe(this.canvas);
  }

  wake(since) {
    this.button.textContent = this.playing ? "Pause" : "Play";
    cancelAnimationFrame(this.frame);
    if (!this.playing || !this.inView) return;
    this.frame = requestAnimationFrame((now) => {
      const step = Math.min(now - (since ?? now), 200) / 1000 * this.select.value;
      this.input.value = (this.input.valueAsNumber + step) % this.duration;
      this.draw();
      this.wake(now);
    });
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.canvas.width = width * devicePixelRatio; // this clears the canvas too
    this.canvas.height = height * devicePixelRatio;
    const time = this.input.valueAsNumber;
    const now = this.cars.map((car) => rowAt(car.rows, time));
    this.pen.lineJoin = "round";
    this.look(width / 2, height / 2, now[0][1], now[0][2], height / (VIEW_WIDTHS * this.width));
    this.drawRoad();
    for (const i of [...now.keys()].reverse()) this.drawCar(this.cars[i], now[i], time);
    this.drawMap(width, Math.min(170, width / 3.2), now);
    this.drawReadings(time, now);
  }

  // Puts the world's point (x, y) at (left, top) on the canvas, with y upwards.
  look(left, top, x, y, zoom) {
    this.pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.pen.transform(zoom, 0, 0, -zoom, left - zoom * x, top + zoom * y);
  }

  stroke(path, colour, width, dashes = []) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width });
    this.pen.setLineDash(dashes);
    this.pen.stroke(path);
  }

  drawRoad() {
    const [[x, y], [nextX, nextY]] = this.centre;
    const scale = this.width / 2 / Math.hypot(nextX - x, nextY - y);
    const [dx, dy] = [(y - nextY) * scale, (nextX - x) * scale];
    this.stroke(this.road, "#8b97a8", this.width * 1.04);
    this.stroke(this.road, "#3b4656", this.width);
    this.stroke(this.road, "#5b6879", this.width / 60, [3, 6]);
    this.stroke(pathThrough([[x - dx, y - dy], [x + dx, y + dy]]), "#e8ecf2", 1);
  }

  drawCar(car, [, x, y, heading], time) {
    const { pen, carLength } = this;
    const trail = car.rows.filter(([t]) => time - TRAIL_S < t && t <= time).map((row) => row.slice(1));
    this.stroke(pathThrough([...trail, [x, y]]), car.colour, carLength / 9);
    pen.save();
    pen.translate(x, y);
    pen.rotate(heading);
    pen.scale(carLength, carLength);
    const body = new Path2D("M.5 .12L.3 .21H-.5V-.21H.3L.5 -.12Z");
    pen.fillStyle = car.colour;
    pen.fill(body);
    this.stroke(body, "white", 0.05);
    pen.restore();
  }

  drawMap(width, size, now) {
    const spans = [0, 1].map((axis) => this.centre.map((point) => point[axis]))
      .map((values) => [Math.min(...values), Math.max(...values)]);
    const zoom = 0.8 * size / Math.max(...spans.map(([low, high]) => high - low));
    this.drawPanel(width - size - 12, size, size);
    this.look(width - size / 2 - 12, size / 2 + 12, ...spans.map(([low, high]) => (low + high) / 2), zoom);
    this.stroke(this.road, "#8b97a8", 2 / zoom);
    now.forEach(([, x, y], i) => {
      this.pen.beginPath();
      this.pen.arc(x, y, (i ? 3.5 : 5) / zoom, 0, 2 * Math.PI);
      this.pen.fillStyle = this.cars[i].colour;
      this.pen.fill();
    });
  }

  drawPanel(left, width, height) {
    this.pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.pen.fillStyle = "#0e151ee0";
    this.pen.beginPath();
    this.pen.roundRect(left, 12, width, height, 8);
    this.pen.fill();
  }

  drawReadings(time, now) {
    const { pen } = this;
    this.drawPanel(12, 200, 48 + 22 * now.length);
    Object.assign(pen, { fillStyle: "white", font: "600 22px system-ui, sans-serif" });
    pen.fillText(`${time.toFixed(1)} s`, 24, 42);
    pen.font = "14px system-ui, sans-serif";
    this.cars.forEach((car, i) => {
      const top = 66 + 22 * i;
      pen.fillStyle = car.colour;
      pen.fillRect(24, top - 10, 10, 10);
      pen.fillStyle = "#dde3ec";
      pen.fillText(`${car.name}  ${now[i][4].toFixed(0)} ${this.speedUnit}`, 42, top);
    });
  }
}

for (const figure of document.querySelectorAll(".replay")) new Replay(figure);
