import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type { Chart } from '../../domain/events.ts';
import { chartSvg } from './chart-svg.ts';

const SHARPNESS = 2;

function packaged(file: string): Promise<Buffer> {
  return readFile(createRequire(import.meta.url).resolve(file));
}

async function loadRasteriser(): Promise<(svg: string) => Buffer> {
  const { initWasm, Resvg } = await import('@resvg/resvg-wasm');
  await initWasm(packaged('@resvg/resvg-wasm/index_bg.wasm'));
  const font = { fontBuffers: [await packaged('@fontsource/dejavu-sans/files/dejavu-sans-latin-400-normal.woff2')] };
  return (svg) => {
    const drawing = new Resvg(svg, { font, fitTo: { mode: 'zoom', value: SHARPNESS } });
    const image = drawing.render();
    const png = Buffer.from(image.asPng());
    image.free();
    drawing.free();
    return png;
  };
}

let rasteriser: ReturnType<typeof loadRasteriser> | undefined;

/** Needs no system font or native code. The rasteriser loads with the first chart. */
export async function renderChartPng(chart: Chart): Promise<Buffer> {
  rasteriser ??= loadRasteriser();
  return (await rasteriser)(chartSvg(chart));
}
