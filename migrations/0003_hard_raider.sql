CREATE TABLE "homes" (
	"person" text PRIMARY KEY NOT NULL,
	"state" jsonb NOT NULL,
	"digest" text,
	"seen_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "run_modals" (
	"view_id" text PRIMARY KEY NOT NULL,
	"person" text NOT NULL,
	"run_id" text NOT NULL,
	"digest" text NOT NULL,
	"opened_at" timestamp with time zone DEFAULT now() NOT NULL
);
