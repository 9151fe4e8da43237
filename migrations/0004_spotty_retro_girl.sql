CREATE TABLE "processes" (
	"id" text PRIMARY KEY NOT NULL,
	"stages" jsonb NOT NULL,
	"slack" text,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "recommendations" (
	"channel" text PRIMARY KEY NOT NULL,
	"items" jsonb NOT NULL,
	"total" integer NOT NULL,
	"unchecked" text[] NOT NULL,
	"told" jsonb NOT NULL,
	"reviewed_at" timestamp with time zone NOT NULL,
	"posted_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "stage_results" (
	"stage" text PRIMARY KEY NOT NULL,
	"last_success_at" timestamp with time zone,
	"last_failure_at" timestamp with time zone,
	"last_failure" text,
	"failures_in_a_row" integer DEFAULT 0 NOT NULL
);
--> statement-breakpoint
ALTER TABLE "agents" ADD COLUMN "resource" text;