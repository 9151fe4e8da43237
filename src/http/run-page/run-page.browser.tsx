import { render } from 'preact';
import { RunPage } from './page.tsx';

const root = document.getElementById('run') as HTMLElement;
render(<RunPage facts={JSON.parse(root.dataset.facts as string)} />, root);
