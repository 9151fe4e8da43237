CREATE TABLE "messages" (
	"conversation_id" text NOT NULL,
	"segment" integer NOT NULL,
	"position" integer NOT NULL,
	"sealed" text NOT NULL,
	CONSTRAINT "messages_conversation_id_segment_position_pk" PRIMARY KEY("conversation_id","segment","position")
);
--> statement-breakpoint
CREATE TABLE "segments" (
	"conversation_id" text NOT NULL,
	"number" integer NOT NULL,
	"pinned" text NOT NULL,
	"context_tokens" integer DEFAULT 0 NOT NULL,
	CONSTRAINT "segments_conversation_id_number_pk" PRIMARY KEY("conversation_id","number")
);
--> statement-breakpoint
CREATE TABLE "leases" (
	"name" text PRIMARY KEY NOT NULL,
	"fence" bigint NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
